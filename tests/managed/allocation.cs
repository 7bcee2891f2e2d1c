// Arrays of every size up to a few blocks start zeroed, do not overlap, and keep what their last element refers to.
using System;
using System.Linq;

static class Program
{
    static void Main()
    {
        const int Largest = 9000, Word = 8;
        int dirty = 0, overwritten = 0, lost = 0;
        for (int round = 0; round < 2; round++) {
            var bytes = new byte[Largest][];
            var references = new object[Largest / Word][];
            for (int size = 1; size < Largest; size += 1 + size / 512) {
                var array = bytes[size] = new byte[size];
                for (int i = 0; i < size; i++) {
                    dirty += array[i] == 0 ? 0 : 1;
                    array[i] = (byte)(size | 1);
                }
            }
            for (int length = 1; length < references.Length; length++) {
                var array = references[length] = new object[length];
                dirty += array.Count(element => element != null);
                array[length - 1] = length.ToString();
            }
            GC.Collect();
            for (int i = 0; i < 100000; i++)
                GC.KeepAlive(i.ToString());
            overwritten += bytes.Count(array => array != null && (array[0] != (byte)(array.Length | 1) || array[array.Length - 1] != array[0]));
            lost += references.Count(array => array != null && (string)array[array.Length - 1] != array.Length.ToString());
        }
        Console.WriteLine("dirty: {0}, overwritten: {1}, lost: {2}", dirty, overwritten, lost);
    }
}
