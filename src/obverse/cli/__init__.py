"""The command line: one file for each command.

`obverse --help` reads every command's signature, so a command imports the library only as it runs.
"""
