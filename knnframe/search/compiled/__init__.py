"""The numba engine: a kd-tree whose leaves are scanned by SIMD tiles.

A batch of queries goes down the tree together. Each query visits its own leaf first, and then
every node whose box is within its radius. With few columns the boxes rule out nearly everything;
with many they rule out little, and the walk becomes a blocked brute-force scan at the speed of
the tiles. Rows within the radius are logged with a lower and an upper bound, and only those that
survive to the end are measured.

    engine.py        chooses the precision and the sizes, and owns the memory
    duplicates.py    identical rows, collapsed
    projection.py    wide rows on their first principal axes
    tree.py          the splits, learned from a sample
    quantization.py  a point as float32, int16 or int8 words
    packing.py       the boxes and the leaves
    barring.py       tighter boxes, for queries that bar a tag
    walk.py          the filter
    radii.py         how far each query still has to look
    tiles.py         its inner loop: a few queries against a leaf
    rescore.py       a second, finer filter after int8 tiles
    refine.py        the float64 measure, and the k nearest candidates with their ties
    simd.py          vector operations, written in portable LLVM IR with builder.py
    jit.py           runs kernels, which compiler.py makes and cache.py keeps
    target.py        the CPU and the calling convention that they are made for
"""
