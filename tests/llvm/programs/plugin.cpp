extern "C" char *from_library() { return new char[777]; }
