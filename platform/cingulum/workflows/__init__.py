"""The stages of a job: the only layer that joins the others."""
