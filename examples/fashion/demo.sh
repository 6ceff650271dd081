#!/bin/sh
# Compiles the classifier and runs it; then quantizes it, and compares the two.
# Usage: demo.sh WORK_FOLDER, with the program in $TENON or on the PATH.
set -eu
tenon=${TENON:-tenon}
example=$(dirname "$0")
work=${1:?give a folder to work in}

# build MODEL NAME: makes the program $work/NAME/classify.
build() {
    "$tenon" compile "$1" -o "$work/$2" --name fashion
    # shellcheck disable=SC2086 # $CC may hold several words
    ${CC:-cc} -O2 -march=native -I "$work/$2" "$work/$2"/*.c "$example/main.c" -lm -o "$work/$2/classify"
}

# measure MODEL NAME: prints a row of the comparison.
measure() {
    accuracy=$("$tenon" eval "$1" --inputs "$example/sample_images.npz" --labels "$example/sample_labels.npy")
    accuracy=$(echo "$accuracy" | sed -n 's/.*top-1[^0-9]*\([0-9.]*\).*/\1/p')
    bytes=$("$tenon" inspect "$1" --json | sed -n 's/^  "weight_bytes": \([0-9]*\).*/\1/p')
    time=$("$work/$2/classify" "$example"/test_0_*/input_0.npy | sed -n 's/ us per image.*//p')
    printf '%-6s %7s %% %8s bytes %8s us\n' "$2" "$accuracy" "$bytes" "$time"
}

printf '\n== Compile fashion.tenon, and call it from main.c\n'
build "$example/fashion.tenon" f32
echo
"$work/f32/classify" "$example"/test_*/input_0.npy

printf '\n== Quantize it to 8 bits, on 100 training images\n'
"$tenon" quantize "$example/fashion.tenon" --calibration "$example/calibration.npz" -o "$work/fashion_int8.tenon"
build "$work/fashion_int8.tenon" int8 >/dev/null

printf '\n== Before and after, on 500 test images\n'
printf '%-6s %9s %14s %11s\n' '' top-1 weights 'per image'
measure "$example/fashion.tenon" f32
measure "$work/fashion_int8.tenon" int8
