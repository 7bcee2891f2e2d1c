// Arrays and strings.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;

static class Program
{
    struct Pair { public int Number; public long Other; }

    const string Sentence = "The quick brown fox jumps over the lazy dog, and then does so once more";

    static void Arrays()
    {
        int[] small = new int[8], large = Enumerable.Range(0, 10000).Select(i => i * 7919 % 10007).ToArray();
        int[] copy = new int[large.Length];
        string[] words = large.Take(1000).Select(i => i.ToString()).ToArray();
        var pairs = new Dictionary<Pair, int>();
        Measure.Each("array copy small", i => { Array.Copy(large, small, 8); return small[1]; });
        Measure.Each("array copy large", i => { Array.Copy(large, copy, large.Length); return copy[1]; });
        Measure.Each("array clear", i => { Array.Clear(small, 0, 8); return i; });
        Measure.Each("array clone", i => ((int[])small.Clone()).Length);
        Measure.Each("array block copy", i => { Buffer.BlockCopy(large, 0, small, 0, 32); return i; });
        Measure.Each("array index of", i => Array.IndexOf(large, -1));
        Measure.Each("array sort ints", i => { large.CopyTo(copy, 0); Array.Sort(copy); return copy[100]; });
        Measure.Each("array sort strings", i => { var all = (string[])words.Clone(); Array.Sort(all, StringComparer.Ordinal); return all[9].Length; });
        Measure.Each("list grow", i => { var list = new List<int>(); for (int j = 0; j < 500; j++) list.Add(j); return list.Count; });
        Measure.Each("struct key", i => pairs[new Pair { Number = i & 255 }] = i);
    }

    static void Strings()
    {
        string twin = new string(Sentence.ToCharArray()), page = string.Concat(Enumerable.Repeat(Sentence, 50));
        byte[] bytes = Encoding.UTF8.GetBytes(page);
        Measure.Each("string concat", i => (twin + "," + Sentence).Length);
        Measure.Each("string substring", i => Sentence.Substring(i & 15, 20).Length);
        Measure.Each("string long copy", i => page.Substring(i & 15).Length);
        Measure.Each("string equals", i => twin == Sentence ? 1 : 0);
        Measure.Each("string split", i => Sentence.Split(' ').Length);
        Measure.Each("string replace", i => Sentence.Replace("the", "a").Length);
        Measure.Each("string index of", i => Sentence.IndexOf("more", StringComparison.Ordinal));
        Measure.Each("string culture", i => string.Compare(Sentence, "The quick brown cat") + Sentence.IndexOf("lazy"));
        Measure.Each("string upper", i => Sentence.ToUpperInvariant().Length);
        Measure.Each("string double", i => (long)double.Parse((i * 0.37).ToString("R")));
        Measure.Each("string utf8", i => Encoding.UTF8.GetBytes(Encoding.UTF8.GetString(bytes)).Length);
        Measure.Each("guid", i => Guid.NewGuid().ToString().Length);
        Measure.Each("date now", i => DateTime.UtcNow.Year > 0 ? 1 : 0);
    }

    static void Main()
    {
        Arrays();
        Strings();
    }
}
