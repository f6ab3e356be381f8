"""The numba engine: a kd-tree whose leaves are scanned by SIMD tiles.

A batch of queries goes down the tree together. Each query visits its own leaf first, and then
every node whose box is within its reach. With few columns the boxes rule out nearly everything;
with many they rule out little, and the walk becomes a blocked brute-force scan at the speed of
the tiles. Rows within reach are logged with a lower and an upper bound, and only those that
survive to the end are measured.

    jit.py         marks kernels, and runs their machine code
    compiler.py    makes that code with numba, which a later process never imports
    builder.py     words for writing LLVM IR
    simd.py        vector operations, written in portable LLVM IR
    tiles.py       the inner loop: a few queries against a leaf
    encoding.py    a point as float32, int16 or int8 words
    duplicates.py  identical rows, collapsed
    tree.py        the splits, learned from a sample
    packing.py     the boxes and the leaves
    walk.py        the filter
    sift.py        a second, finer filter after int8 tiles
    ruler.py       the float64 measure
    finish.py      the tie rule
    engine.py      chooses the precision and the sizes, and owns the memory
"""
