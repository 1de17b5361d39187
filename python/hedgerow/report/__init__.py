"""What is shown to a user: results, tables, plots and progress bars."""
