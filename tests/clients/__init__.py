"""Tests in which official clients use `weft serve`. They need the packages of requirements.txt."""
