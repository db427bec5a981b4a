"""Running a plan: one process per trial, with nothing lost when any of them is killed."""
