"""What every job stands on: opening a store, executors, and the table of runs."""
