"""The rules of `lint`: what torch refuses, and what it accepts by mistake."""
