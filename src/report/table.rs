//! Plain-text tables of scores, for the terminal.
