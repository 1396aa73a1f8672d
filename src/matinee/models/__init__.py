"""The models, a folder for each family. `registry` finds one by name, and `base` has the contract."""
