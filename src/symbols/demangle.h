/* From linker names to the names in the source. */
#pragma once

/*
 * To be freed. Demangles C++ and Rust, without parameter lists or hashes, and drops what compilers
 * add to the parts and copies of a function (.cold, .isra.0), so that one function has one name.
 */
char *demangle(const char *symbol);
