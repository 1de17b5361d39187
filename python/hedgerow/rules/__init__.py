"""One file for each rule: its public class, and its recurrence in plain NumPy."""
