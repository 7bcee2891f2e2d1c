// mcs: -r:ICSharpCode.SharpZipLib.dll -r:System.Core.dll
// Drives Debian's SharpZipLib: zip, gzip, bzip2 and tar, each written and read back.
using System;
using System.IO;
using System.Linq;
using System.Text;
using ICSharpCode.SharpZipLib.BZip2;
using ICSharpCode.SharpZipLib.Checksums;
using ICSharpCode.SharpZipLib.GZip;
using ICSharpCode.SharpZipLib.Tar;
using ICSharpCode.SharpZipLib.Zip;

static class SharpZipLibDriver
{
    static readonly DateTime stamp = new DateTime(2010, 1, 2, 3, 4, 6);

    static string Summary(byte[] bytes)
    {
        var crc = new Crc32();
        crc.Update(bytes);
        return bytes.Length + " bytes, crc " + crc.Value.ToString("x8");
    }

    static void RoundTrip(string name, byte[] plain, Func<Stream, Stream> writer, Func<Stream, Stream> reader, bool isRepeatable = true)
    {
        var packed = new MemoryStream();
        using (Stream output = writer(packed))
            output.Write(plain, 0, plain.Length);
        var unpacked = new MemoryStream();
        reader(new MemoryStream(packed.ToArray())).CopyTo(unpacked);
        Console.WriteLine("{0}: {1}, same: {2}", name, isRepeatable ? Summary(packed.ToArray()) : packed.ToArray().Length + " bytes",
                          unpacked.ToArray().SequenceEqual(plain));
    }

    static Stream ZipWriter(Stream stream, int level)
    {
        var zip = new ZipOutputStream(stream);
        zip.SetLevel(level);
        zip.PutNextEntry(new ZipEntry("words.txt") { DateTime = stamp });
        return zip;
    }

    static Stream TarWriter(Stream stream, int size)
    {
        var tar = new TarOutputStream(stream);
        TarEntry entry = TarEntry.CreateTarEntry("words.txt");
        entry.Size = size;
        tar.PutNextEntry(entry);
        return new ClosesEntry(tar);
    }

    sealed class ClosesEntry : MemoryStream
    {
        readonly TarOutputStream tar;
        public ClosesEntry(TarOutputStream tar) { this.tar = tar; }
        public override void Close() { tar.Write(ToArray(), 0, (int)Length); tar.CloseEntry(); tar.Close(); }
    }

    static void Main()
    {
        var random = new Random(7);
        string[] words = "the quick brown fox jumps over a lazy dog and runs far away".Split(' ');
        byte[] plain = Encoding.ASCII.GetBytes(string.Join(" ", Enumerable.Range(0, 8000).Select(i => words[random.Next(words.Length)] + i % 7)));
        Console.WriteLine(Summary(plain));
        foreach (int level in new[] { 1, 9 })
            RoundTrip("zip " + level, plain, s => ZipWriter(s, level), s => { var zip = new ZipFile(s); return zip.GetInputStream(zip.GetEntry("words.txt")); });
        RoundTrip("gzip", plain, s => new GZipOutputStream(s), s => new GZipInputStream(s), false);
        RoundTrip("bzip2", plain, s => new BZip2OutputStream(s, 1), s => new BZip2InputStream(s));
        RoundTrip("tar", plain, s => TarWriter(s, plain.Length), s => { var tar = new TarInputStream(s); tar.GetNextEntry(); return tar; }, false);
        try { new ZipFile(new MemoryStream(plain)); }
        catch (ZipException e) { Console.WriteLine(e.Message); }
    }
}
