//! Starts a program cut off from the network, the files and the secrets of its caller.
