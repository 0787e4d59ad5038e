"""Self-supervised learning on brain MRI and PET.

`__init__.pyi` lists the public names. Each is imported at its first use, so that importing
`cingulum` loads neither torch nor Ray.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
