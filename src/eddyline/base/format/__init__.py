"""The `.eddy` file: what is saved, how, and how earlier versions are brought up to date."""
