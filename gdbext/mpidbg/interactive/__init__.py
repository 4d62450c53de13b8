"""Puts the user in front of a job: at one gdb prompt, or in a tmux pane for each rank."""
