"""The drill's findings, printed as they come."""

_ROW = "{:<46} {:>5} {:>7}  {:<6} {}"


class Table:
    def __init__(self) -> None:
        self.failed = False
        print(_ROW.format("Fault", "Steps", "Seconds", "", "Finding"), flush=True)

    def add(
        self,
        fault: str,
        holds: object,
        finding: str,
        steps: int | None = None,
        seconds: float | None = None,
    ) -> None:
        """Steps and seconds are those lost."""
        self.failed |= not holds
        lost = "" if steps is None else steps, "" if seconds is None else f"{seconds:.0f}"
        print(_ROW.format(fault, *lost, "holds" if holds else "FAILS", finding), flush=True)
