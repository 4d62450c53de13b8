VERSION = "0.1.0"
FORMAT = 1  # of the JSON report
