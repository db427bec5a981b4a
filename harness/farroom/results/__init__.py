"""What a trial leaves behind, and the tables made of it. Nothing here loads torch."""
