"""A job on the lab, faults to strike it with, and a checker for what it writes."""
