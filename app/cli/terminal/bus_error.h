// Reading a mapped file past its end, after another program has cut it, raises SIGBUS.
#pragma once

// Turns that into a message that names the file, where the system tells, and exit code 1.
void explain_bus_errors(void);
// From now on, a model whose file is cut fails by itself, and the process goes on.
void survive_cut_files(void);
