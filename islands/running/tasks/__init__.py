"""The tasks that a job carries out under the driver, and the record of what they find."""
