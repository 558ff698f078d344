// The sums of two pairs of doubles, as bits. The file needs the emulated prelude.

fn add_words(a: vec4<u32>, b: vec4<u32>) -> vec4<u32> {
    return vec4(narrow(add(widen(a.xy), widen(b.xy))), narrow(add(widen(a.zw), widen(b.zw))));
}
