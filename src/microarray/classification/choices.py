"""What a command's options need to know of the classifiers, without loading scikit-learn."""

CRITERIA = ("tnom", "t", "moderated_t", "sam", "f")  # by which genes are selected
KERNELS = ("linear", "poly", "rbf")
MOST_REPEATS = 1_000
MODEL_FILE = "model.zip"  # its name in a folder of results
