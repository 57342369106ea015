using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;

namespace Tickdelta
{
    /// <summary>
    /// Reads as much of TOML as schema files need: arrays of tables, inline tables, arrays, one-line strings, decimal numbers
    /// and booleans. They become dictionaries, lists, strings, doubles and bools.
    /// </summary>
    internal sealed class Toml
    {
        const int MaxDepth = 8;

        readonly string text;
        int at;

        Toml(string text)
        {
            this.text = text.TrimStart('\uFEFF');
        }

        public static Dictionary<string, object> Parse(string text) => new Toml(text).Document();

        Dictionary<string, object> Document()
        {
            Dictionary<string, object> root = new Dictionary<string, object>(), table = root;
            for (SkipSpace(); at < text.Length; SkipSpace())
            {
                if (Accept("[[")) table = Header(root);
                else Pair(table, 0);
            }
            return root;
        }

        Dictionary<string, object> Header(Dictionary<string, object> parent)
        {
            while (true)
            {
                string key = Key();
                if (!parent.ContainsKey(key)) parent[key] = new List<object>();
                var list = parent[key] as List<object>;
                if (list != null && Accept("]]"))
                {
                    var table = new Dictionary<string, object>();
                    list.Add(table);
                    return table;
                }
                parent = list?.LastOrDefault() as Dictionary<string, object>;
                if (parent == null) throw Error($"\"{key}\" is not a list of tables");
                Expect(".");
            }
        }

        void Pair(Dictionary<string, object> table, int depth)
        {
            string key = Key();
            if (table.ContainsKey(key)) throw Error($"\"{key}\" is given twice");
            Expect("=");
            table[key] = Value(depth);
        }

        string Key()
        {
            if (Accept("\"") || Accept("'")) return Quoted(text[at - 1]);
            string key = Word("_-");
            if (key == "") throw Error("expected a key");
            return key;
        }

        object Value(int depth)
        {
            if (depth > MaxDepth) throw Error("values are nested too deeply");
            if (Accept("\"") || Accept("'")) return Quoted(text[at - 1]);
            if (Accept("["))
            {
                var list = new List<object>();
                Items("]", () => list.Add(Value(depth + 1)));
                return list;
            }
            if (Accept("{"))
            {
                var table = new Dictionary<string, object>();
                Items("}", () => Pair(table, depth + 1));
                return table;
            }
            string word = Word("_-+.");
            if (word == "true" || word == "false") return word == "true";
            if (DecimalNumber.TryParse(word, out double value)) return value;
            throw Error("expected a string, a decimal number, true, false, [ or {");
        }

        void Items(string end, Action readItem)
        {
            while (!Accept(end))
            {
                readItem();
                if (Accept(",")) continue;
                Expect(end);
                return;
            }
        }

        string Quoted(char quote)
        {
            var value = new StringBuilder();
            while (at < text.Length && text[at] != '\n')
            {
                char c = text[at++];
                if (c == quote) return value.ToString();
                if (c == '\\' && quote == '"' && at < text.Length) value.Append(Escape(text[at++]));
                else value.Append(c);
            }
            throw Error("a string does not end on its line");
        }

        string Escape(char c)
        {
            if (c == '"' || c == '\\') return c.ToString();
            int digits = c == 'u' ? 4 : c == 'U' ? 8 : 0;
            if (digits > text.Length - at || !int.TryParse(text.Substring(at, digits), NumberStyles.AllowHexSpecifier, null, out int code)
                || code < 0 || code > 0x10FFFF || code >= 0xD800 && code <= 0xDFFF)
            {
                throw Error("a string has an escape that no name can use");
            }
            at += digits;
            return char.ConvertFromUtf32(code);
        }

        string Word(string alsoAllowed)
        {
            int start = at;
            while (at < text.Length && (char.IsLetterOrDigit(text[at]) || alsoAllowed.IndexOf(text[at]) >= 0)) at++;
            return text.Substring(start, at - start);
        }

        void SkipSpace()
        {
            for (bool inComment = false; at < text.Length; at++)
            {
                inComment = text[at] == '#' || inComment && text[at] != '\n' && text[at] != '\r';
                if (!inComment && !char.IsWhiteSpace(text[at])) return;
            }
        }

        bool Accept(string token)
        {
            SkipSpace();
            if (string.CompareOrdinal(text, at, token, 0, token.Length) != 0) return false;
            at += token.Length;
            return true;
        }

        void Expect(string token)
        {
            if (!Accept(token)) throw Error("expected " + token);
        }

        FormatException Error(string what) => new FormatException($"line {text.Take(at).Count(c => c == '\n') + 1}: {what}");
    }
}
