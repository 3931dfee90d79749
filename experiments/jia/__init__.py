"""The protocols of Jia, Abbott, Austerweil, Griffiths and Darrell (2013), "Visual concept learning"."""
