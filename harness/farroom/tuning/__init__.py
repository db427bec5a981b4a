"""`farroom tune`: searching for each agent's settings, apart from the seeds that reports use."""
