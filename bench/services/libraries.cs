// Parts of the class library that are all managed code, so that they time the compiler's output and the collector.
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Linq.Expressions;
using System.Numerics;
using System.Runtime.Serialization.Formatters.Binary;
using System.Security.Cryptography;
using System.Text;
using System.Text.RegularExpressions;
using System.Xml;

static class Program
{
    static readonly CultureInfo invariant = CultureInfo.InvariantCulture;
    static object kept;
    static int sum;

    static void Each(string name, Func<int, object> run) => Measure.Case(name, n => { for (int i = 0; i < n; i++) kept = run(i); });

    static void Text()
    {
        string prose = string.Join(" ", Enumerable.Range(0, 400).Select(i => $"item{i * 7919 % 1000}@host{i % 7}.example"));
        var address = new Regex(@"(\w+)@(\w+)\.example");
        var bytes = Encoding.UTF8.GetBytes(prose + "é");
        Each("regex matches", i => address.Matches(prose).Count);
        Each("split and join", i => string.Join(",", prose.Split(' ')));
        Each("replace", i => prose.Replace("host", "machine"));
        Each("UTF-8 both ways", i => Encoding.UTF8.GetBytes(Encoding.UTF8.GetString(bytes)));
        Each("base 64", i => Convert.FromBase64String(Convert.ToBase64String(bytes)));
        Each("format and parse a double", i => double.Parse((i * 1.37).ToString("R", invariant), invariant));
        Each("format and parse a date", i => DateTime.Parse(new DateTime(2020, 1, 1).AddSeconds(i).ToString("o"), invariant));
        Each("parse a URI", i => new Uri("https://host.example:8443/a/b/../c?page=" + i).PathAndQuery);
    }

    static void Numbers()
    {
        var block = new byte[16384];
        var sha = new SHA256Managed();
        var aes = new RijndaelManaged().CreateEncryptor();
        var modulus = BigInteger.Pow(2, 521) - 1;
        Each("decimal arithmetic", i => Math.Round((i + 0.35m) * 1.075m / 3m, 2));
        Each("BigInteger.ModPow", i => BigInteger.ModPow(i + 3, modulus - 2, modulus));
        Each("SHA-256 of 16 KB", i => sha.ComputeHash(block));
        Each("AES of 16 KB", i => aes.TransformBlock(block, 0, block.Length, block, 0));
    }

    static void Structures()
    {
        var words = Enumerable.Range(0, 1000).Select(i => (i * 7919 % 1009).ToString()).ToArray();
        string xml = "<list>" + string.Concat(words.Take(200).Select(word => $"<item id='{word}'>text {word}</item>")) + "</list>";
        Each("SortedDictionary", i => new SortedDictionary<string, int>(words.ToDictionary(word => word, word => i), StringComparer.Ordinal));
        Each("ConcurrentDictionary", i => {
            var table = new ConcurrentDictionary<string, int>();
            foreach (var word in words) sum += table.GetOrAdd(word, i);
            return table;
        });
        Each("group and order", i => words.GroupBy(word => word[0]).OrderBy(group => group.Count()).ToList());
        Each("XML document and XPath", i => {
            var document = new XmlDocument();
            document.LoadXml(xml);
            return document.SelectNodes("//item[@id > 500]").Count;
        });
        Each("BinaryFormatter", i => {
            var stream = new MemoryStream();
            new BinaryFormatter().Serialize(stream, words.ToList());
            stream.Position = 0;
            return new BinaryFormatter().Deserialize(stream);
        });
        Each("compile an expression", i => ((Expression<Func<int, int>>)(x => x * i + 1)).Compile()(i));
    }

    static void Main()
    {
        Text();
        Numbers();
        Structures();
    }
}
