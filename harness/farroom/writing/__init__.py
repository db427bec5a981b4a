"""Writing outputs whole or not at all, and never over a file that farroom did not write."""
