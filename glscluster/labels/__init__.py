"""What works on labels and their neighbours."""
