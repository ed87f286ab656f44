"""Every source gives file descriptors; one linker puts them in a fresh pool."""
