"""Results as pictures: contact sheets, lit areas and HTML for notebooks."""
