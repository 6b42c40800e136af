"""The names by which an AOTInductor model is recognised."""

# In a package, the folder that holds the compiled models.
MODEL_FOLDER = "data/aotinductor/"
# The function that the library of a compiled model exports.
RUN_FUNCTION = "AOTInductorModelContainerRun"
