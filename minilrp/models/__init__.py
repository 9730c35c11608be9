"""The model interface, the one search and loading, with a folder for each family."""
