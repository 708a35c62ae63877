"""How the fitted numbers of the methods were made. These programs are not part of the wheel."""
