"""From a suite file to a list of trials. Every mistake in the file is found here."""
