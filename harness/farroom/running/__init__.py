"""Running a plan: one process per trial, checkpointed so that a killed sweep resumes."""
