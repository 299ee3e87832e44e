"""The three levels, and JLT: functions of a snapshot."""
