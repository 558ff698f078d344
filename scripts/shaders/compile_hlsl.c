// Usage: compile_hlsl.exe fxc|dxc FILE...
// Compiles HLSL files with the flags that wgpu uses. Each opens with `// ENTRY_POINT`.
// It prints the errors of those that fail, and then exits 1.

#define COBJMACROS
#include <d3dcompiler.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char *text;
    size_t length;
    char entry_point[128];
} Source;

// MinGW has no dxcapi.h. These are the parts of it that we call.
typedef struct DxcResult {
    const struct {
        void *unknown[2];
        ULONG (*release)(struct DxcResult *);
        HRESULT (*get_status)(struct DxcResult *, HRESULT *);
        void *get_result;
        HRESULT (*get_errors)(struct DxcResult *, ID3DBlob **);
    } *methods;
} DxcResult;

typedef struct {
    const void *text;
    size_t length;
    UINT code_page;
} DxcBuffer;

typedef struct DxcCompiler {
    const struct {
        void *unknown[3];
        HRESULT (*compile)(struct DxcCompiler *, const DxcBuffer *, const wchar_t **arguments, UINT count,
                           void *includes, const GUID *, DxcResult **);
    } *methods;
} DxcCompiler;

static const GUID DXC_CLASS = {0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
static const GUID DXC_COMPILER_3 = {0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
static const GUID DXC_RESULT = {0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}};

static void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "compile_hlsl: cannot use %s\n", what);
        exit(2);
    }
}

static void *symbol(const char *library, const char *name) {
    void *found = (void *)GetProcAddress(LoadLibraryA(library), name);
    require(found, library);
    return found;
}

static Source read_source(const char *path) {
    FILE *file = fopen(path, "rb");
    require(file && fseek(file, 0, SEEK_END) == 0, path);
    Source source = {.length = ftell(file)};
    source.text = calloc(source.length + 1, 1);
    rewind(file);
    require(source.text && fread(source.text, 1, source.length, file) == source.length, path);
    require(sscanf(source.text, "// %127s", source.entry_point) == 1, path);
    fclose(file);
    return source;
}

static HRESULT with_fxc(const Source *source, ID3DBlob **errors) {
    pD3DCompile compile = symbol("d3dcompiler_47.dll", "D3DCompile");
    ID3DBlob *code = NULL;
    HRESULT status = compile(source->text, source->length, "shader", NULL, NULL, source->entry_point, "cs_5_1",
                             D3DCOMPILE_ENABLE_STRICTNESS, 0, &code, errors);
    if (code) {
        ID3D10Blob_Release(code);
    }
    return status;
}

static HRESULT with_dxc(const Source *source, ID3DBlob **errors) {
    static DxcCompiler *compiler;
    if (!compiler) {
        HRESULT (*create)(const GUID *, const GUID *, DxcCompiler **) = symbol("dxcompiler.dll", "DxcCreateInstance");
        require(SUCCEEDED(create(&DXC_CLASS, &DXC_COMPILER_3, &compiler)), "DXC");
    }
    wchar_t entry_point[sizeof source->entry_point];
    mbstowcs(entry_point, source->entry_point, ARRAYSIZE(entry_point));
    const wchar_t *arguments[] = {L"shader", L"-E", entry_point, L"-T", L"cs_6_0", L"-HV", L"2018", L"-no-warnings", L"-Ges"};
    DxcBuffer buffer = {source->text, source->length, CP_UTF8};
    DxcResult *result;
    HRESULT status = compiler->methods->compile(compiler, &buffer, arguments, ARRAYSIZE(arguments), NULL, &DXC_RESULT, &result);
    require(SUCCEEDED(status), "DXC");
    result->methods->get_status(result, &status);
    result->methods->get_errors(result, errors);
    result->methods->release(result);
    // wgpu takes any message from DXC for a failure.
    return *errors && ID3D10Blob_GetBufferSize(*errors) > 1 ? E_FAIL : status;
}

int main(int count, char **arguments) {
    require(count > 2, "these arguments");
    bool is_fxc = strcmp(arguments[1], "fxc") == 0, has_failed = false;
    for (int index = 2; index < count; index++) {
        const char *path = arguments[index];
        Source source = read_source(path);
        ID3DBlob *errors = NULL;
        if (FAILED(is_fxc ? with_fxc(&source, &errors) : with_dxc(&source, &errors))) {
            int length = errors ? ID3D10Blob_GetBufferSize(errors) : 0;
            printf("%s: %.*s\n", path, length, errors ? (char *)ID3D10Blob_GetBufferPointer(errors) : "");
            has_failed = true;
        }
        if (errors) {
            ID3D10Blob_Release(errors);
        }
        free(source.text);
    }
    return has_failed;
}
