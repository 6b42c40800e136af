"""C++, CUDA, HIP and Objective-C++. `reader.py` is the way in."""
