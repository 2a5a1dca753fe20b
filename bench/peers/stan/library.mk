# Read after CmdStan's makefile: builds a model in FOLDER as a library, with CmdStan's flags.

LIBRARY_FLAGS = -fPIC -ftls-model=initial-exec
WITH_HEADER = $(LIBRARY_FLAGS) -Winvalid-pch -include $(FOLDER)/library.h

.PHONY: shared-parts
shared-parts: $(FOLDER)/library.o

$(FOLDER)/library.h.gch:
	cp $(SOURCES)/library.h $(FOLDER)
	$(COMPILE.cpp) $(LIBRARY_FLAGS) -x c++-header $(FOLDER)/library.h -o $@

$(FOLDER)/library.o: $(FOLDER)/library.h.gch
	$(COMPILE.cpp) $(WITH_HEADER) -fno-lto $(SOURCES)/library.cpp -o $@

$(FOLDER)/%.so: $(FOLDER)/%.hpp
	$(LINK.cpp) $(WITH_HEADER) -shared -x c++ $< -x none $(FOLDER)/library.o $(LDLIBS) -o $@
