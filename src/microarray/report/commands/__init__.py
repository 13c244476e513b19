"""What each command that is no section of the report computes and writes."""
