"""What stands in front of the microscope, and its ground truth."""
