"""Files of every format, read into typed Arrow chunks and written from them."""
