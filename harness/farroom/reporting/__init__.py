"""Results for people: tables, figures and the HTML report. Nothing here loads torch."""
