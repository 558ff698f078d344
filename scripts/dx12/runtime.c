// What Rust's MSVC standard library takes from Microsoft's C runtime, and MinGW's lacks.

#include <windows.h>

int _fltused;
void *type_info_vtable[2] __asm__("\"??_7type_info@@6B@\"");
__asm__(".text\n.globl __chkstk\n__chkstk: jmp ___chkstk_ms");

typedef void (*Handler)(int);
#define IGNORE_SIGNAL ((Handler)1)
#define GET_HANDLER ((Handler)2)

// signal-hook asks for the current handler, and Wine would install the request as one.
Handler signal(int number, Handler handler) {
    Handler (*wine_signal)(int, Handler) = (void *)GetProcAddress(LoadLibraryA("msvcrt.dll"), "signal");
    if (handler != GET_HANDLER) {
        return wine_signal(number, handler);
    }
    Handler current = wine_signal(number, IGNORE_SIGNAL);
    wine_signal(number, current);
    return current;
}

void *__imp_signal = signal;
