"""What the microscope and the tissue do to the light."""
