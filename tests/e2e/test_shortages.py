"""A program that meets one of the kernel's limits while it is being compiled goes on once there is room again."""
from pathlib import Path

import pytest

from harness import compile_text, program

PROGRAM = """
using System;
using System.Runtime.InteropServices;
static class Hog
{
    [DllImport("libc")] static extern long mmap(long at, long size, int protection, int flags, int fd, long offset);
    [DllImport("libc")] static extern int munmap(long address, long size);
    [DllImport("libc")] static extern int dup(int fd);
    [DllImport("libc")] static extern int close(int fd);
    static long[] held = new long[1 << 21];
    static int count;
    static bool takesMappings;

    // Neighbours differ in protection, so that the kernel cannot merge them.
    static long Take() { return takesMappings ? mmap(0, 1, count & 1, 0x22, -1, 0) : dup(0); }
    static int Give(long one) { return takesMappings ? munmap(one, 1) : close((int)one); }
    static void TakeAll() { while ((held[count] = Take()) != -1) count++; }
    static void GiveBack() { while (count > 0) Give(held[--count]); }
    static string Work() { return new System.Text.RegularExpressions.Regex("a+b").Match("caab").Value; }
    static object Try() { try { return Work(); } catch (Exception e) { return e.GetType(); } }

    static void Main(string[] arguments)
    {
        takesMappings = arguments[0] == "mappings";
        TakeAll();
        GiveBack();
        TakeAll();
        object starved;
        try { starved = Try(); } catch (OutOfMemoryException e) { starved = e.GetType(); }
        GiveBack();
        Console.WriteLine(starved + " " + Try());
    }
}"""


def test_the_limit_on_mappings(sandbox):
    if int(Path("/proc/sys/vm/max_map_count").read_text()) > 1 << 20:
        pytest.skip("this kernel allows too many mappings to use them up")
    assert sandbox.run_managed(compile_text("Hog", PROGRAM), "mappings").stdout == "System.OutOfMemoryException aab\n"


def test_the_limit_on_descriptors(sandbox):
    assembly = compile_text("Hog", PROGRAM)
    result = sandbox.run("prlimit", "--nofile=64", program("pitchpipe-run"), assembly, "descriptors")
    assert result.stdout == "System.IO.FileLoadException aab\n"
