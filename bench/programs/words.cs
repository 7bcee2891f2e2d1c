// The class library at work: regular expressions, string builders, sorting with comparers, and formatting.
using System;
using System.Collections.Generic;
using System.Text;
using System.Text.RegularExpressions;

static class Words
{
    static string Text(Random random)
    {
        var text = new StringBuilder();
        for (int word = 0; word < 20000; word++) {
            for (int letters = random.Next(2, 6); letters > 0; letters--) text.Append((char)('a' + random.Next(9)));
            text.Append(word % 9 == 0 ? string.Format("-{0}. ", random.Next(1000)) : " ");
        }
        return text.ToString();
    }

    static void Main()
    {
        var random = new Random(7);
        var pattern = new Regex(@"\b([a-e]+)(\w*)-(\d+)");
        long sum = 0;
        for (int round = 0; round < 40; round++) {
            string text = Text(random);
            foreach (Match match in pattern.Matches(text)) sum += match.Groups[1].Length * int.Parse(match.Groups[3].Value);
            var counts = new SortedDictionary<string, int>(StringComparer.Ordinal);
            foreach (string word in text.ToUpperInvariant().Split(' ')) {
                int count;
                counts.TryGetValue(word, out count);
                counts[word] = count + 1;
            }
            var ranking = new List<KeyValuePair<string, int>>(counts);
            ranking.Sort((a, b) => a.Value != b.Value ? b.Value - a.Value : string.CompareOrdinal(a.Key, b.Key));
            sum += Encoding.UTF8.GetBytes(ranking[round].Key + text).Length + ranking[round].Value;
        }
        Console.WriteLine(sum);
    }
}
