"""What a job will cost in time and memory, before it runs."""
