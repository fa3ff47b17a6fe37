"""Tables in files, for the commands. Nothing here is public."""
