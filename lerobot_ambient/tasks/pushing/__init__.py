"""Push-T: gym-pusht as the target, and a second simulator with other contact physics."""
