"""The gateway, the web page, the scheduler and the command line."""
