// Write and check a tensor's pattern in the bytes [start, end) of a buffer, at any alignment.
//
// A byte of the pattern depends on its address and on the tensor's tag, so two tensors with different
// tags disagree about every byte. Each work item takes one aligned chunk of 64 bytes.

#define CHUNK 64

typedef union {
    uint16 words;
    uchar bytes[CHUNK];
} Chunk;

Chunk pattern(ulong chunk, uint salt, uint tag) {
    const uint16 lanes = (uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const uint16 hash = ((uint)chunk * 16 + salt + lanes) * 2654435761u;
    Chunk result;
    result.words = hash ^ (hash >> 15) ^ (tag * 0x01010101u);
    return result;
}

bool is_whole(ulong chunk, ulong start, ulong end) {
    return start <= chunk * CHUNK && (chunk + 1) * CHUNK <= end;
}

kernel void write_pattern(global uchar *memory, ulong start, ulong end, uint salt, uint tag) {
    const ulong chunk = start / CHUNK + get_global_id(0);
    const Chunk wanted = pattern(chunk, salt, tag);
    if (is_whole(chunk, start, end)) {
        ((global uint16 *)memory)[chunk] = wanted.words;
        return;
    }
    for (ulong at = max(start, chunk * CHUNK); at < min(end, (chunk + 1) * CHUNK); ++at) {
        memory[at] = wanted.bytes[at % CHUNK];
    }
}

kernel void check_pattern(global const uchar *memory, ulong start, ulong end, uint salt, uint tag,
                          global uchar *damaged, uint tensor) {
    const ulong chunk = start / CHUNK + get_global_id(0);
    const Chunk wanted = pattern(chunk, salt, tag);
    if (is_whole(chunk, start, end)) {
        if (any(((global const uint16 *)memory)[chunk] != wanted.words)) {
            damaged[tensor] = 1;
        }
        return;
    }
    for (ulong at = max(start, chunk * CHUNK); at < min(end, (chunk + 1) * CHUNK); ++at) {
        if (memory[at] != wanted.bytes[at % CHUNK]) {
            damaged[tensor] = 1;
        }
    }
}
